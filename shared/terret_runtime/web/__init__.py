"""What every service offers over HTTP: authentication, errors, the operations routes and pages."""
