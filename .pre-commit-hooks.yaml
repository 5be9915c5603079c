- id: spec-validate
  name: spec-validate
  description: Check SGLang launches in scripts, Markdown and YAML.
  entry: spec-validate check --allow-empty
  language: python
  additional_dependencies: [PyYAML]
  files: \.(sh|bash|sbatch|slurm|md|ya?ml)$
