"""The servers of a small company's assistant: some general, some special."""

from agent_tool_router import Tool

_SERVERS = {
    "helpdesk": """
        get_ticket(ticket_id) Read a support ticket and its thread
        search_tickets(query) Find tickets by words, status or requester
        reply_to_ticket(ticket_id,body) Post a reply to the requester
        close_ticket(ticket_id) Mark a ticket as solved
        assign_ticket(ticket_id,agent_id) Give a ticket to an agent
        list_agents() List the support agents""",
    "billing": """
        search_customers(query) Find customers by name or email
        get_customer(customer_id) Get a customer's details
        create_customer(name,email) Add a customer
        update_customer(customer_id) Change a customer's name, email or address
        delete_customer(customer_id) Delete a customer
        list_charges(customer_id) List a customer's charges
        create_refund(charge_id) Refund a charge
        list_invoices(customer_id) List a customer's invoices
        send_invoice(invoice_id) Email an invoice to the customer
        void_invoice(invoice_id) Void an open invoice
        list_subscriptions(customer_id) List a customer's subscriptions
        update_subscription(subscription_id) Change a subscription's plan or seats
        cancel_subscription(subscription_id) End a subscription
        create_coupon(percent_off) Create a discount code""",
    "slack": """
        post_message(channel,text) Send a message to a Slack channel
        list_channels() List the workspace's channels
        get_channel_history(channel) Read a channel's recent messages
        add_reaction(channel,timestamp) React to a message with an emoji""",
    "slides": """
        create_presentation() Create a new presentation
        create_presentation_from_template(template) Create a presentation from a template file
        create_presentation_from_outline(outline) Create a presentation from an outline
        create_blank_deck() Create an empty slide deck
        create_themed_presentation(theme) Create a presentation with a colour theme
        open_presentation(path) Open an existing presentation
        add_slide(presentation_id,title) Add a slide to a presentation
        add_image(presentation_id,path) Put a picture on a slide
        delete_slide(presentation_id,index) Remove a slide
        save_presentation(presentation_id,path) Save a presentation to a file""",
    "files": """
        read_file(path) Return the contents of a file
        write_file(path,content) Write a file
        edit_file(path,edits) Replace lines in a file
        list_directory(path) List a directory
        search_files(pattern) Find files by name
        move_file(source,destination) Move or rename a file
        create_directory(path) Make a directory""",
    "git": """
        git_status(repo) Show the working tree's status
        git_diff(repo) Show changes
        git_add(repo,files) Stage files
        git_commit(repo,message) Record staged changes
        git_log(repo) Show the commit history
        git_create_branch(repo,name) Create a branch
        git_checkout(repo,name) Switch branches""",
    "shell": "run_command(command) Run a shell command",
    "web": """
        web_search(query) Search the web
        fetch_page(url) Fetch a web page as Markdown""",
    "shelfmark": """
        resolve_library(name) Turn a package's name into a library id
        query_library(library_id,topic) Get passages on a topic from a library's manual""",
    "calendar": """
        list_events(day) List the events of a day
        create_event(title,start) Add an event
        update_event(event_id) Move or change an event
        delete_event(event_id) Remove an event
        find_free_time(people) Find a time when everyone is free""",
    "mail": """
        search_mail(query) Search the inbox
        read_mail(message_id) Read an email
        send_mail(to,subject,body) Send an email
        archive_mail(message_id) Archive an email""",
    "warehouse": """
        list_tables() List the database's tables
        describe_table(table) Show a table's columns
        run_query(sql) Run a SQL query
        export_csv(sql,path) Export a query's rows as CSV
        get_query_history() List recent queries""",
}


def _tool(server, line):
    head, _, description = line.strip().partition(") ")
    name, _, listed = head.partition("(")
    required = listed.split(",") if listed else []
    properties = {parameter: {"type": "string"} for parameter in required}
    schema = {"type": "object", "properties": properties, "required": required}
    return Tool(f"{server}__{name}", description, schema)


OFFICE = [_tool(s, line) for s, lines in _SERVERS.items() for line in lines.strip().splitlines()]
