"""What pipeline steps hand each other."""
