variables:
  FOLDER_CLOUD_DIR:
    command: mkdir -p cloud && echo "$PWD/cloud"
exercise:
  inventory: ls cloud
