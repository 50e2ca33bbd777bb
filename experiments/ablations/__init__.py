"""The ablations of the MeMOT and MMTT papers."""
