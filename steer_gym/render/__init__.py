"""A snapshot and overlay shapes in, a picture out. Only `painter` and `window` import pygame."""
