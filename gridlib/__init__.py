"""Three power-grid vision papers, reproduced: 2-SCL (`fewshot`), CAG-Net (`change`) and ISAS (`actions`)."""
