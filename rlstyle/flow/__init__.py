"""Style transfer by gradient steps in a latent space that a flow has made Gaussian (Ebata, Horie and Kitagawa)."""
