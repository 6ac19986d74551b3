"""Three power-grid vision papers, reproduced: 2-SCL, CAG-Net and ISAS."""
