"""Progress bars, and the trainers' lines that say what a bar counts."""
