"""What privatizers and private models share: guarantees, public domains and noise."""
