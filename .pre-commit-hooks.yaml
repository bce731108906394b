- id: prompts-lint
  name: prompts lint
  description: Checks suites against their prompts, without calling a model.
  entry: prompts lint
  language: python
  files: (^|/)(prompts|tools|fragments|evals)/
  pass_filenames: false
