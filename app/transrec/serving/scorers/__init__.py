"""What a trained model is made of. Many algorithms share a few scorers."""
