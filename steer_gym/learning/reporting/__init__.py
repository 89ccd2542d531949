"""What the user sees of training: progress, the learning curve and the final comparison."""
