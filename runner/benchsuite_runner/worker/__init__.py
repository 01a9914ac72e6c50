"""The timed process. It needs only the standard library, NumPy, Pillow and one framework.

It reads a task from a JSON file and appends events, one JSON object a line, to another.
"""
