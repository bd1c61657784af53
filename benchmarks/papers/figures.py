"""Panels of learning curves, and means with their standard errors."""

import numpy as np
from matplotlib.figure import Figure


def standard_error(values):
    return np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


def mean_and_error(values):
    return f"{np.mean(values):.1f} ± {standard_error(values):.1f}"


def draw(path, steps, step_name, panels):
    """`panels` maps (title, name of the quantity) to each strategy's values (runs, steps). Bands are ± one error."""
    rows = -(-len(panels) // 2)
    figure = Figure(figsize=(10, 3.1 * rows), layout="constrained")
    for axes, ((title, quantity), curves) in zip(figure.subplots(rows, 2).flat, panels.items(), strict=True):
        for name, values in curves.items():
            mean, error = np.mean(values, axis=0), standard_error(values)
            (line,) = axes.plot(steps, mean, label=name, linewidth=1.4)
            axes.fill_between(steps, mean - error, mean + error, color=line.get_color(), alpha=0.12, linewidth=0)
        axes.set(xlabel=step_name, ylabel=quantity)
        axes.set_title(title, fontsize=10)
        axes.grid(alpha=0.25)
    figure.axes[0].legend(fontsize=8)
    figure.savefig(path, dpi=80)
