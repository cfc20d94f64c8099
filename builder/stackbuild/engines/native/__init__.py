"""The native engine, which writes layers itself and needs no daemon."""
