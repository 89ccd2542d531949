"""The compiled core: a batch of worlds, and the rules that step them."""
