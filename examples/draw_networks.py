"""Run the file pipeline from Python and draw what it found. This made the README's picture."""

import numpy as np
from matplotlib.figure import Figure

import jbss_cli

files = jbss_cli.hybrid("synthetic", model="bold", subjects=8, n_components=6, overwrite=True)
result = jbss_cli.run(files, "networks", truth="synthetic/truth.h5", overwrite=True)
print(f"Correlation with the true maps: {result.summary['map_correlation']:.2f}")

rows = {"group": result.group_maps} | {label: result.maps[label] for label in result.labels[:2]}
group = result.group_maps.get_fdata()
levels = np.square(np.maximum(group, 0)).sum(axis=(0, 1)).argmax(axis=0)

figure = Figure((9, 5), layout="constrained")
for row, (name, image) in zip(figure.subplots(len(rows), len(levels)), rows.items()):
    maps = np.ma.masked_equal(image.get_fdata(), 0)
    for component, (axes, level) in enumerate(zip(row, levels)):
        drawn = axes.imshow(
            maps[6:-6, 6:-6, level, component].T, "RdBu_r", vmin=-8, vmax=8, origin="lower"
        )
        axes.set(xticks=[], yticks=[], facecolor="0.75", frame_on=True)
        if name == "group":
            axes.set_title(f"component {component + 1}", fontsize=10)
    row[0].set_ylabel(name)
figure.colorbar(drawn, ax=figure.axes, shrink=0.6, label="standard deviations")
figure.savefig("networks.png", dpi=90)
