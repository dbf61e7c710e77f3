"""What every other part uses: users' values, the names of the tables' columns, and the version."""
