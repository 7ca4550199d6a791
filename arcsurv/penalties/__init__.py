"""The penalties that users choose."""
