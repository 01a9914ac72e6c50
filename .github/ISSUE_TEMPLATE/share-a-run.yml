name: Share a run
description: Add your machine to the data that comes with benchsuite.
title: "A run of: "
body:
  - type: markdown
    attributes:
      value: |
        On an idle machine on mains power, run these, and read what the second says that it discloses:

        ```
        benchsuite run --label "what it is"
        benchsuite share > post.md
        ```

        Say in the label if the machine is shared or virtual.
  - type: textarea
    id: post
    attributes:
      label: The post
      description: Paste all of post.md.
    validations:
      required: true
  - type: checkboxes
    id: licence
    attributes:
      label: Licence
      options:
        - label: I made this run, and I dedicate its data to the public domain under CC0 1.0.
          required: true
