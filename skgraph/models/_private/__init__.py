"""HinSAGE under patient-level differential privacy."""
