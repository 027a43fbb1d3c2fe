"""One network: its forward pass, and its training by SGD and gradient descent tunneling."""
