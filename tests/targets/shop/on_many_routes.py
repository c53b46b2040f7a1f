import flask
import work

app = flask.Flask(__name__)


def page():
    work.burn(0.001)
    return "ok"


for name in ("report", *range(2600)):
    app.add_url_rule(f"/{name}", view_func=page)
