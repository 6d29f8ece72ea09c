# conda supplies Python. The dependencies are those of pyproject.toml: conda-forge's DGL would hold torch back.
name: hetprof
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - .
