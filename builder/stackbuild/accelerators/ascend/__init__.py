"""Huawei Ascend: compatibility rules, CANN in an image, and NPUs on a host."""
