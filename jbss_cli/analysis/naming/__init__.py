"""Suggest what each component is: where it lies, what it resembles, and how it behaves."""
