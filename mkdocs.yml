site_name: memot-jax
site_description: Multi-object tracking with learned memory, in JAX
strict: true
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.highlight
  - toc: {permalink: true}
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - Start:
      - install.md
      - quick-start.md
      - concepts.md
  - Track:
      - tracking.md
      - detectors.md
      - appearance.md
      - counting.md
  - Data:
      - formats.md
      - datasets.md
  - Improve:
      - evaluation.md
      - tuning.md
      - fine-tuning.md
  - Train:
      - training-on-boxes.md
      - training.md
      - training-at-scale.md
      - export.md
  - Reference:
      - api.md
      - commands.md
      - settings.md
      - models.md
      - sources.md
  - Research:
      - architecture.md
      - mmtt.md
      - results.md
      - ablations.md
      - speed.md
  - Contribute:
      - development.md
      - extending.md
