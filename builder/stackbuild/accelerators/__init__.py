"""The code that is specific to each kind of hardware, behind one interface. See `interface`."""
