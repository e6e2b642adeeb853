"""Data, augmentation, network, training and export for `train_speaker_encoder.py`."""
