"""The three generative models, and the truth that scores a run on them."""
