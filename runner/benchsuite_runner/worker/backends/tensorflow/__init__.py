"""The Keras and TensorFlow back end."""
