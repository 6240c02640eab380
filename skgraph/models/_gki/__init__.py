"""Graph Kernel Infomax. Equation numbers are those of the paper."""
