"""What a policy makes of its observations: its own motion, the obstacles round it, and which of them move."""
