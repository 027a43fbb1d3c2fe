"""The neuro-fuzzy classifier: rules at data points, and a softmax over their weighted firing. See docs/fuzzy.md.

Shapes: there are n samples of D inputs, h rules and K labels.
"""
