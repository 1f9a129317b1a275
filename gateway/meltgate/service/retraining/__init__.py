"""The gateway trains candidates from its own journal, tries them in shadow and promotes them."""
