"""The published networks: an adversarial CNN, a masked U-Net and a diffusion model."""
