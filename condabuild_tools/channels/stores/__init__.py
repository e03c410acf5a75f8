"""Places that hold files under keys: a folder or an S3 bucket."""
