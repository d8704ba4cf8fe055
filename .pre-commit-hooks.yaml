- id: studio-validate
  name: Validate skills
  description: Check SKILL.md files against the specification, and for missing files and weak descriptions.
  entry: studio validate --strict
  language: python
  files: '(?i)(^|/)(skill\.md$|skills/|references/|scripts/|assets/|evals/)'
  require_serial: true
