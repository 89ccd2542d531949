"""The phases that only a world with several agents needs: what they do to each other, and what they win together."""
