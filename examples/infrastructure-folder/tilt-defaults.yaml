exercise:
  inventory: |
    cloud=${FOLDER_CLOUD_DIR:-/tmp/folder-cloud}
    mkdir -p "$cloud"
    ls "$cloud"
