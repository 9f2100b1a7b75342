"""Every read of what roles have done."""
