"""The timed process. It needs only the standard library, NumPy, Pillow and one framework.

It reads a job from a JSON file and appends events, one JSON object a line, to another.
"""
