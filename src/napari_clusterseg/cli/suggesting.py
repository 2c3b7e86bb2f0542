"""The `suggest` subcommand: several segmentations on one sheet, and the model of each."""

import click

from napari_clusterseg.batch.request import Inputs
from napari_clusterseg.cli.contact_sheet import save_sheet
from napari_clusterseg.cli.options import Running, Target
from napari_clusterseg.cli.session import refuse_existing, session
from napari_clusterseg.cli.settings_options import as_options
from napari_clusterseg.features.settings import Features
from napari_clusterseg.suggestions.gallery import MOST_SUGGESTIONS
from napari_clusterseg.suggestions.gallery import suggest as suggest_models

SHEET = "suggestions.png"


def suggest(
    inputs: Inputs, n_clusters: int | None, seed: int, target: Target, running: Running
) -> None:
    """Save the contact sheet and the models, and print the command that fits each."""
    assert target.path is not None
    sheet = target.path / SHEET
    models = [target.path / f"suggestion_{n}.json" for n in range(1, MOST_SUGGESTIONS + 1)]
    refuse_existing([sheet, *models], target.overwrite)
    with session(inputs, running) as run:
        ideas = run.pool([sheet, *models]).fit(
            "Suggestions",
            Features(),
            lambda images, progress: suggest_models(
                images, n_clusters, seed=seed, progress=progress
            ),
        )
    assert ideas is not None
    save_sheet(sheet, ideas)
    for number, (idea, path) in enumerate(zip(ideas, models, strict=False), 1):
        idea.model.save(path)
        settings = [idea.method.name, *as_options(idea.method), *as_options(idea.features)]
        click.echo(f"{number}. {idea.title}\n   {path}: {' '.join(settings)}")
    for path in models[len(ideas) :]:  # They would pass for models of the new sheet.
        path.unlink(missing_ok=True)
    run.console.say(
        f"Look at {sheet}, and then run: clusterseg apply {models[0]} IMAGES --output results"
    )
    run.finish()
