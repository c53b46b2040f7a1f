import flask
import flask.views
import work

app = flask.Flask(__name__)
app.wsgi_app = work.wsgi_middleware(app.wsgi_app)


@app.route("/orders/<key>", methods=["GET", "POST"])
def order(key):
    work.do("view", "order" if flask.request.method == "GET" else "amend")
    return "ok"


class Page(flask.views.MethodView):
    def get(self):
        work.do("view", self.kind)
        return "ok"


class Report(Page):
    kind = "report"


class Audit(Page):
    kind = "audit"


app.add_url_rule("/report", view_func=Report.as_view("report"))
app.add_url_rule("/staff/audit", view_func=Audit.as_view("audit"))


@app.route("/pay/<key>")
def pay(key):
    work.pay(key)
    return "ok"


@app.route("/keep")
def keep():
    work.keep()
    return "ok"


@app.route("/café")
def cafe():
    work.burn(0.05)
    return "ok"
