site_name: linzoo
site_description: Bayesian linear regression in which every sampler is checked against an exact answer
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - toc:
      permalink: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # Types are in the signatures, and one entry may describe several parameters.
            docstring_options:
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Modelling:
      - models.md
      - priors.md
      - fitting.md
      - selection.md
      - curves.md
      - validation.md
      - comparison.md
      - reports.md
  - Data and files:
      - data.md
      - large-data.md
      - saving.md
      - cli.md
  - Other tools:
      - pymc.md
      - sklearn.md
      - migrating.md
  - Reference:
      - api.md
      - benchmarks.md
      - architecture.md
