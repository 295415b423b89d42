"""What makes a function public: its signature, and the objects that it takes for paths."""
