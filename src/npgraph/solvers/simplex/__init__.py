"""The linear programs of CLIME and the graphical Dantzig selector."""
