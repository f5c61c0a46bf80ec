"""Fourier transforms."""

from differential.generators import generator


@generator()
def add_dft(g):
    g.require(g.opset >= 17)
    x = g.make_tensor([*g.draw_tensor(1, 3).shape, g.draw_int(1, 2)])
    axis = g.draw_int(0, x.rank - 2)
    length = g.make_scalar(g.draw_size()) if g.flip_coin() else None
    attributes = {"onesided": g.draw_int(0, 1), "inverse": g.draw_int(0, 1)}
    if g.opset >= 20:
        g.add("DFT", x, length, g.add_constant(axis), **attributes)
    else:
        g.add("DFT", x, length, axis=axis, **attributes)


@generator()
def add_stft(g):
    g.require(g.opset >= 17)
    frame_length = g.draw_size()
    x = g.make_tensor([g.draw_size(), frame_length + g.draw_int(0, 9), g.draw_int(1, 2)])
    window = g.make_tensor([frame_length]) if g.flip_coin() else None
    length = g.make_scalar(frame_length) if window is None or g.flip_coin() else None
    g.add("STFT", x, g.make_scalar(g.draw_int(1, 3)), window, length, onesided=g.draw_int(0, 1))
