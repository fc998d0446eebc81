"""OpenNMT-py models: building, training, decoding and exporting them."""
