"""Makes a wheel of a built conda package: pack, repair with auditwheel, try in a venv."""
