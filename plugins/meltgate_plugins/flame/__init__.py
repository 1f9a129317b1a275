"""The converter's temperature and carbon from its flame, and when to stop blowing."""
