"""The scikit-learn classes. They check input and hold results; the algorithms live elsewhere."""
