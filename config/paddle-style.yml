# Chores in the manner of PaddlePaddle. Copy this to .github/trunkline.yml.

queue:
  enabled: false # people land with GitHub's own button

chores:
  welcome: |
    Thank you for this pull request, @$author!

    The checks below run by themselves. If one fails, its details say why and how to run it again.
    Replace this paragraph with a link to your project's CI guide.
  contributor_label: contributor

  template_check: CheckPRTemplate # require this name in the branch's rules
  template:
    - heading: PR Category
      choices:
        - User Experience
        - Execute Infrastructure
        - Operator Mechanism
        - CINN
        - Custom Device
        - Performance Optimization
        - Distributed Strategy
        - Parameter Server
        - Communication Library
        - Auto Parallel
        - Inference
        - Environment Adaptation
        - Others
    - heading: PR Types
      choices:
        - New features
        - Bug fixes
        - Improvements
        - Performance
        - BC Breaking
        - Deprecations
        - Docs
        - Devs
        - Not User Facing
        - Security
        - Others
    - heading: Description
