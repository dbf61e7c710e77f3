"""Reading a figure back."""


def legend(figure):
    return [text.get_text() for own in figure.legends for text in own.get_texts()]


def key(figure):
    """The line that says what the glyphs mean."""
    text = figure.legends[0].get_title().get_text() if figure.legends else figure.get_supxlabel()
    return text.replace("\n", " ")


def lines(panel, label):
    return [line for line in panel.lines if line.get_label() == label]
