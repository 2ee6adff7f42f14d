site_name: qneuron
site_description: Quantum neural networks that take and give quantum states
theme:
  name: readthedocs
  highlightjs: false
strict: true
exclude_docs: "*.py*"

nav:
  - index.md
  - Start:
      - tutorial.md
      - autoencoders.md
      - many-body.md
      - gallery.md
      - records.md
  - State a task:
      - task-file.md
      - costs.md
      - parameters.md
      - channels.md
      - locc.md
      - cases.md
      - state-files.md
      - neurons.md
      - rus.md
      - conventions.md
  - Train and understand:
      - training.md
      - bounds.md
      - explain.md
      - simplify.md
      - sweep.md
      - landscape.md
      - pictures.md
  - Take it elsewhere:
      - export.md
      - hardware.md
      - photonics.md
      - frameworks.md
  - Recipes:
      - classifier.md
      - hopfield.md
      - papers.md
  - Reference:
      - commands.md
      - api.md
      - model-file.md
      - scaling.md
      - limits.md
      - speed.md
      - extending.md
      - architecture.md

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/fence_doctests.py]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
