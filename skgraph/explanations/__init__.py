"""Why a model gave one patient their risk or their vector."""
