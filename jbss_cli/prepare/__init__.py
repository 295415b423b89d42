"""From scans to whitened datasets: mask, clean, reduce, choose the order."""
